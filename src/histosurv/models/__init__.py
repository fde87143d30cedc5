"""Model folders: cards, networks and the engines that run them."""
