"""From a path to JSON records: folders, archives, limits and damage. It knows no format."""
