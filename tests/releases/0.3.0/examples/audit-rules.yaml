# Value intelligence more and price less. The other five factors share the remaining 0.55.
factor_weights: {intelligence: 0.40, price: 0.05}
