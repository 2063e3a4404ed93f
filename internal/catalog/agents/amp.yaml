# Amp. Only the name of its command is known, which is this file's name.
