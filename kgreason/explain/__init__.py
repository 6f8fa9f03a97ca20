"""Explanations of one question and of a question set: chains, what-if, faithfulness, exports."""
