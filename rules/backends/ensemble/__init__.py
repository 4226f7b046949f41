"""The rules of ensembles."""
