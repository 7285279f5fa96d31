"""The thesis's user study (section 5.3): can people tell an anonymized picture from an untouched one?"""
