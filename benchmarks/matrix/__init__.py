"""Every feature, through every interface, on logs of many sizes and shapes."""
