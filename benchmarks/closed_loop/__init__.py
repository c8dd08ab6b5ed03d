"""A simulated robot that a real Nav2 drives through rendered rooms; see nav2_drives.py."""
