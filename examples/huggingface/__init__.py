"""A fine-tune under the Trainer of Hugging Face Transformers."""
