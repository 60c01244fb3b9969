"""Finding the best split of one node. All of it runs inside the kernel of `grow/nodes.py`."""
