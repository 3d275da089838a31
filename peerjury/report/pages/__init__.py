"""The report as web pages: one offline file, and the same pages served live."""
