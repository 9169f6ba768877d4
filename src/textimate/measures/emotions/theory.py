"""Plutchik's (1980) emotions and their dyads, and the emojis that lead to them."""

EMOTIONS = ("anger", "anticipation", "disgust", "fear", "joy", "sadness", "surprise", "trust")
WHEEL = ("joy", "trust", "fear", "surprise", "sadness", "disgust", "anger", "anticipation")
"""The same eight around the wheel, where each faces its opposite."""
VAD = ("valence", "arousal", "dominance")

DYADS = {
    # Neighbours on the wheel.
    "love": ("joy", "trust"),
    "submission": ("trust", "fear"),
    "awe": ("fear", "surprise"),
    "disapproval": ("surprise", "sadness"),
    "remorse": ("sadness", "disgust"),
    "contempt": ("disgust", "anger"),
    "aggressiveness": ("anger", "anticipation"),
    "optimism": ("anticipation", "joy"),
    # Two petals apart.
    "guilt": ("joy", "fear"),
    "curiosity": ("trust", "surprise"),
    "despair": ("fear", "sadness"),
    "unbelief": ("surprise", "disgust"),
    "envy": ("sadness", "anger"),
    "cynicism": ("disgust", "anticipation"),
    "pride": ("anger", "joy"),
    "hope": ("anticipation", "trust"),
    # Three apart. Plutchik's "dominance" is renamed, because the third dimension of VAD has that name.
    "delight": ("joy", "surprise"),
    "sentimentality": ("trust", "sadness"),
    "shame": ("fear", "disgust"),
    "outrage": ("surprise", "anger"),
    "pessimism": ("sadness", "anticipation"),
    "morbidness": ("disgust", "joy"),
    "domination": ("anger", "trust"),
    "anxiety": ("anticipation", "fear"),
}

_SMILEYS = """☠ ☹ ☺ ❣ ❤ 👁\u200d🗨 👹 👺 👻 👽 👾 👿 💀 💋 💌 💓 💔 💕 💖 💗 💘 💙 💚 💛 💜 💝 💞 💟 💢 💣
💤 💥 💦 💨 💩 💫 💬 💭 💯 🕳 🖤 🗨 🗯 😀 😁 😂 😃 😄 😅 😆 😇 😈 😉 😊 😋 😌 😍 😎 😏 😐
😑 😒 😓 😔 😕 😖 😗 😘 😙 😚 😛 😜 😝 😞 😟 😠 😡 😢 😣 😤 😥 😦 😧 😨 😩 😪 😫 😬 😭 😮
😯 😰 😱 😲 😳 😴 😵 😶 😷 😸 😹 😺 😻 😼 😽 😾 😿 🙀 🙁 🙂 🙃 🙄 🙈 🙉 🙊 🤍 🤎 🤐 🤑 🤒
🤓 🤔 🤕 🤖 🤗 🤠 🤡 🤢 🤣 🤤 🤥 🤧 🤨 🤩 🤪 🤫 🤬 🤭 🤮 🤯 🥰 🥱 🥲 🥳 🥴 🥵 🥶 🥸 🥺 🧐
🧡"""
EMOJIS = tuple(_SMILEYS.split())
"""The 151 of Unicode 13's group "Smileys & Emotion", by code point and without variation selectors."""

CITATION = "Hotz-Behofsits, Wlömert and Abou Nabout 2025"
