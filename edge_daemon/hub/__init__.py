"""One site's live view, history, web page and BACnet device. It only ever subscribes."""
