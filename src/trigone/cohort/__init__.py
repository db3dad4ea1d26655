"""Patients, their endpoints and cohorts, and the links from files to patients."""
