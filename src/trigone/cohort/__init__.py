"""Reading a study's patients, endpoints and cohorts from its clinical table."""
