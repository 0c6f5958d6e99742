"""Makes the folder, the tarball and the wheel of `./dev package`."""
