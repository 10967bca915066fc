"""Every way of telling someone, other than the broker."""
