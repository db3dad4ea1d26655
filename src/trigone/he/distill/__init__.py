"""Distilling a tissue model into a smaller, faster one."""
