"""The nodes of a `graph` layer, and the views through which PyTorch's ops see their values."""
