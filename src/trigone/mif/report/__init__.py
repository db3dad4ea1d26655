"""mIF's part of the report, and each image's overview."""
