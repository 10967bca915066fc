"""One least-squares solution: its equations, its datum and its sparse linear algebra."""
