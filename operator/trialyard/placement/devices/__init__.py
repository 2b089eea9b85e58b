"""Devices that are handed out one by one, and not as a node's plain resources: DRA's, and HAMi's cards."""
