def answer(row):
    return f"Ask the {row['topic']} desk about {row['ticket']}."
