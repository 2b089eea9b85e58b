"""Programs and manifests to start from. Run them from the repository's root."""
