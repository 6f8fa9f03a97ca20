"""See, test and change the knowledge behind a QA model's answer."""
