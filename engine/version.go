package engine

// Version is Eddy's own. The Makefile reads this line for the packages.
const Version = "0.1.0"
