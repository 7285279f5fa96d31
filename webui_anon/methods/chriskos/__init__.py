"""The SVD and projection methods of Chriskos, Zoidi, Tefas and Pitas (2017). Equation numbers are the paper's.

They are made to fool simple classifiers while people still recognize the face. Pixels are in 0..1.
"""
