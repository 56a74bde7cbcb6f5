def bowl(x):
    return (x[0] - 1) ** 2 + (x[1] + 2) ** 2
