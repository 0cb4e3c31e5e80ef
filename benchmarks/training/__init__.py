"""How good retraining is on real data, and how safe the gate."""
