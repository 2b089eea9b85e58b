"""The public API as pydantic models: the one source of the CRDs and the reference."""
