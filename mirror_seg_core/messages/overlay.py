"""A mask drawn on its picture."""

import cv2
import numpy as np

_TINT = (255, 0, 200)


def overlay(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The picture at the mask's size, with the mask tinted and outlined."""
    picture = cv2.resize(rgb, mask.shape[::-1])
    blend = np.column_stack([0.6 * np.eye(3), 0.4 * np.array(_TINT)])
    cv2.copyTo(cv2.transform(picture, blend), mask.view(np.uint8), picture)
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(picture, outlines, -1, _TINT, 2)
