"""Turns an attachment into the text, or the picture, that a person who opened it would see."""
