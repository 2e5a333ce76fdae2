"""CIFAR's classes in the order of their numbers, and the splits of Vaze et al. (ICLR 2022)."""

CIFAR10 = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CIFAR100 = """
    apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus butterfly
    camel can castle caterpillar cattle chair chimpanzee clock cloud cockroach couch crab crocodile
    cup dinosaur dolphin elephant flatfish forest fox girl hamster house kangaroo keyboard lamp
    lawn_mower leopard lion lizard lobster man maple_tree motorcycle mountain mouse mushroom
    oak_tree orange orchid otter palm_tree pear pickup_truck pine_tree plain plate poppy porcupine
    possum rabbit raccoon ray road rocket rose sea seal shark shrew skunk skyscraper snail snake
    spider squirrel streetcar sunflower sweet_pepper table tank telephone television tiger tractor
    train trout tulip turtle wardrobe whale willow_tree wolf woman worm
""".split()  # noqa: SIM905

SIX_KNOWN = ("064917", "764901", "157394", "861907", "241796")
FOUR_KNOWN = ("4791", "6719", "9617", "6491", "1098")
"""Of CIFAR-10, for each of the five splits."""
TEN_UNKNOWN = (
    "30 25 1 9 8 0 46 52 49 71",
    "41 9 49 40 73 60 48 30 95 71",
    "8 9 49 40 73 60 48 95 30 71",
    "95 60 30 73 46 49 68 99 8 71",
    "33 2 3 97 46 21 64 63 88 43",
)
"""Of CIFAR-100, for CIFAR+10 and CIFAR+50."""
FORTY_MORE = (
    (
        "27 94 29 77 88 26 69 48 75 5 59 93 39 57 45 40 78 20 98 47 66 70 91 76 41 83 99 32 53 72 "
        "2 95 21 73 84 68 35 11 55 60"
    ),
    (
        "65 97 86 24 45 67 2 3 91 98 79 29 62 82 33 76 0 35 5 16 54 11 99 52 85 1 25 66 28 84 23 "
        "56 75 46 21 72 55 68 8 69"
    ),
    (
        "20 83 65 97 94 2 93 16 67 29 62 33 24 98 5 86 35 54 0 91 52 66 85 84 56 11 1 76 25 55 21 "
        "99 72 41 23 75 28 68 69 46"
    ),
    (
        "92 82 77 64 5 33 62 56 70 0 20 28 67 14 84 53 91 29 85 2 52 83 75 35 11 21 72 98 55 1 41 "
        "76 25 66 69 9 48 54 40 23"
    ),
    (
        "47 6 19 0 62 93 59 65 54 70 34 55 23 38 72 76 53 31 78 96 77 27 92 18 82 50 98 32 1 75 83 "
        "4 51 35 80 11 74 66 36 42"
    ),
)
"""Of CIFAR-100, for CIFAR+50 alone."""
