"""A ray-casting LiDAR simulator with exact labels and boxes."""
