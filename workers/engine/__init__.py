"""The pure core: values in, values out. It knows no bus, no clock and no event loop."""
