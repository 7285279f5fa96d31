"""Values, geometry and errors that every stage shares.

Images are upright RGB uint8 arrays (H, W, 3). Points are float (x, y) in frame pixels. Boxes are
(x1, y1, x2, y2). Masks are float32 in 0..1. Angles turn clockwise on screen. Left and right are the subject's.
"""
