"""Judgements and data in spreadsheets."""
