"""Read and write photos and video as clips of frames."""
