"""Run folders -> two tables -> comparisons -> one document -> an HTML page or a W&B report.

Nothing here trains or imports torch, so a report builds on a laptop from copied folders.
"""
