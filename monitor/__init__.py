"""The methods. Nothing here touches a socket, the clock, a database or a subprocess."""
