"""From the bytes of a picture file to what a person sees in it.

An error's message here continues a sentence that starts with the file.
"""
