from lib.words import GREETING


def main(event, context):
    return GREETING
