def discounted_return(rs, g):
    total = 0.0
    for r in reversed(rs.tolist()):
        total = r + g * total
    return total
