"""What pays best: keeping the model, retraining it, or buying labels?"""
