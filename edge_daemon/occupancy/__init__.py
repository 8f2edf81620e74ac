"""From each window's count to presence and participants."""
