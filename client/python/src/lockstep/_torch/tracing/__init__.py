"""Runs a module and its loss under torch.export, and notes what that would get wrong."""
