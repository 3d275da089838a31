"""Images, sound and files in chat messages, which no model is shown."""

MEDIA = (
    r"""["']type["']\s*:\s*["'](?:(?:input_|output_)?(?:image|audio|video)(?:_url|_file)?"""
    r"""|input_file|computer_screenshot)["']"""
    r"""|["'](?:inline_?[dD]ata|file_?[dD]ata|file_id|images|audio)["']\s*:\s*(?:\{|\[[^\]]|["']\w)"""
    r"""|(?:;base64,|["']data["']\s*:\s*["'])[A-Za-z0-9+/=]{1000}"""
)
"""Finds such a part in the JSON of messages. Both `re` and Arrow read this pattern."""

LEFT_OUT = "characters of media, not shown"
"""Stands in a transcript where encoded media was."""
