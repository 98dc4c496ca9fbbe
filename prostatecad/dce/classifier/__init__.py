"""The PCA-LASSO-SVM classifier of Haq et al.: ground truth, tiles, training and probability maps."""
