"""The steps that workers run on an mIF image or cell table."""
