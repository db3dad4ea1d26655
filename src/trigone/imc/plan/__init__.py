"""Which steps a study's IMC needs, from its images to its patients' biomarkers."""
