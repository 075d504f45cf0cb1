"""Readers for the files in which coding agents save their conversations."""
