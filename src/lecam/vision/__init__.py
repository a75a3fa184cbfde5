"""Images: learn the camera, and train one network for both."""
