"""Has the input changed, and how?"""
