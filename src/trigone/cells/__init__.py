"""Segmenting and measuring cells, for mIF and IMC alike."""
