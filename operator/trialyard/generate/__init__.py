"""What is generated from the models: the CRDs, the editors' JSON Schema and the reference."""
