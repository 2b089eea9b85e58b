"""A small neural network on scikit-learn's handwritten digits."""
