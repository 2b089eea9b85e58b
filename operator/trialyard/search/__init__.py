"""Parameter spaces, and the algorithms that draw from them."""
