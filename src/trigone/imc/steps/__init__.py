"""The steps that workers run on IMC images and cells."""
